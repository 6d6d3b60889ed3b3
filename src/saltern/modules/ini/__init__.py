"""Read and change INI files."""
