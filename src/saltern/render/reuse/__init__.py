"""Using a render's result again while its inputs are the same.

A render is a deterministic program, so the next input that it uses follows from those before it.
`trace` lists them in that order, and `checking` observes them again until one differs. A check
thus does only what a fresh render would do first. What cannot be observed again rules reuse out.

`job` applies this to the Jinja and YAML of one job, and `master.workers.pillar_reuse` to a
minion's whole pillar.
"""
