from saltern.master.features.loop_guard import (
    AFTERMATH,
    MAX_REPEATS,
    MAX_ROUNDS,
    TRIALS,
    Family,
    Lineage,
    Workplaces,
    judge,
)


def test_two_entries_that_trigger_each_other_are_stopped():
    lineage = Lineage(Family())
    while judge(lineage, entry := len(lineage.entries) % 2) == "go":
        lineage = lineage.then(entry)
    assert len(lineage.entries) == 2 * MAX_ROUNDS


def test_a_loop_that_multiplies_is_stopped_by_its_size():
    pending, ran = [Lineage(Family())], 0
    while pending:
        if judge(lineage := pending.pop(0), 0) == "go":
            pending += [lineage.then(0)] * 50
            ran += 1
    assert ran == 1 + MAX_REPEATS


def test_a_fleet_that_answers_one_reaction_is_no_loop():
    lineage = Lineage(Family()).then(0)
    assert {judge(lineage, 1) for _ in range(2000)} == {"go"}


def test_a_fleet_that_restarts_is_no_loop_even_if_each_start_has_a_job_on_the_next():
    places = Workplaces()
    for number in range(2000):
        lineage = places.suspect(f"web{number}", 0) or Lineage(Family())
        assert judge(lineage, 0, f"web{number}") == "go"
        places.begin(f"web{number + 1}", str(number), lineage.then(0), 0)


def test_a_suspect_is_stopped_only_after_its_trials():
    family = Family()
    suspect = Lineage(family, (0,) * MAX_ROUNDS, suspected=MAX_ROUNDS)
    assert judge(suspect, 0) == "hold"
    family.trials[0] = TRIALS
    assert (judge(suspect, 0), judge(suspect, 1)) == ("stop", "go")


def test_suspicion_lasts_while_a_job_runs_and_a_moment_longer():
    places, lineage = Workplaces(), Lineage(Family()).then(0)
    places.begin("web1", "1", lineage, 0)
    assert places.suspect("web1", 60) == Lineage(lineage.family, (0,), suspected=1)
    places.end("web1", "1", 60)
    assert places.suspect("web1", 61)
    assert not places.suspect("web1", 60 + AFTERMATH)
    assert lineage.family.silent_by(61) > 120  # a beacon as slow as the job gets its turn
