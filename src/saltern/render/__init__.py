"""From templates to data: Jinja, renderer pipelines and top files."""
