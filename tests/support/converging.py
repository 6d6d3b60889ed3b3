"""Checking that a state predicts its change, makes it, and then has nothing left to do."""


def converge(place, function, name, /, **arguments):
    """Return the result of the run that made the change. `place` is a Site or a ThrowawayRoot."""
    predicted = place.state(function, name, test=True, **arguments)
    assert predicted["result"] is None, predicted
    done = place.state(function, name, **arguments)
    assert done["result"] is True, done
    assert done["changes"], "the dry run made the change"
    again = place.state(function, name, **arguments)
    assert (again["result"], again["changes"]) == (True, {}), again
    return done


def refusal(place, function, name, /, **arguments):
    """Return the comment of a state that must fail and change nothing."""
    result = place.state(function, name, **arguments)
    assert (result["result"], result["changes"]) == (False, {}), result
    assert "An exception occurred" not in result["comment"]
    return result["comment"]
