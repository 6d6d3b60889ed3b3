from saltern.master.features.reactor.loop_guard import (
    GRACE_SECONDS,
    MAX_REPEATS,
    MAX_ROUNDS,
    PROBES,
    Cascade,
    Chain,
    RecentJobs,
    decide,
)


def test_two_entries_that_trigger_each_other_are_stopped():
    chain = Chain(Cascade())
    while decide(chain, entry := len(chain.entries) % 2) == "run":
        chain = chain.then(entry)
    assert len(chain.entries) == 2 * MAX_ROUNDS


def test_a_loop_that_multiplies_is_stopped_by_its_size():
    pending, ran = [Chain(Cascade())], 0
    while pending:
        if decide(chain := pending.pop(0), 0) == "run":
            pending += [chain.then(0)] * 50
            ran += 1
    assert ran == 1 + MAX_REPEATS


def test_a_fleet_that_answers_one_reaction_is_no_loop():
    chain = Chain(Cascade()).then(0)
    assert {decide(chain, 1) for _ in range(2000)} == {"run"}


def test_a_fleet_that_restarts_is_no_loop_even_if_each_start_has_a_job_on_the_next():
    jobs = RecentJobs()
    for number in range(2000):
        chain = jobs.guess_chain(f"web{number}", 0) or Chain(Cascade())
        assert decide(chain, 0, f"web{number}") == "run"
        jobs.begin(f"web{number + 1}", str(number), chain.then(0), 0)


def test_a_guessed_loop_is_stopped_only_after_its_probes():
    cascade = Cascade()
    guess = Chain(cascade, (0,) * MAX_ROUNDS, guessed=MAX_ROUNDS)
    assert decide(guess, 0) == "pause"
    cascade.silent_probes[0] = PROBES
    assert (decide(guess, 0), decide(guess, 1)) == ("stop", "run")


def test_a_job_is_a_possible_cause_while_it_runs_and_a_moment_longer():
    jobs, chain = RecentJobs(), Chain(Cascade()).then(0)
    jobs.begin("web1", "1", chain, 0)
    assert jobs.guess_chain("web1", 60) == Chain(chain.cascade, (0,), guessed=1)
    jobs.end("web1", "1", 60)
    assert jobs.guess_chain("web1", 61)
    assert not jobs.guess_chain("web1", 60 + GRACE_SECONDS)
    assert chain.cascade.probe_deadline(61) > 120  # a beacon as slow as the job gets its turn
