import pytest

from unet_fiji_bridge.unet.schedule import Schedule
from unet_fiji_bridge.values.jobs import Budget


def simulate(budget, *, step_s, validation_s, reading_s=0, done=0):
    """Run on a made-up clock. Returns the seconds at the end, and the steps that validated."""
    now, validated = reading_s, []
    schedule = Schedule(budget, done=done, clock=lambda: now)
    while schedule.done < 1:
        now += step_s
        schedule.advance()
        if schedule.should_validate:
            now += validation_s
            schedule.validated(validation_s)
            validated.append(schedule.step)
    return now, validated


@pytest.mark.parametrize(("step_s", "validation_s"), [(0.01, 0.1), (0.1, 2), (2, 10)])
def test_five_minutes_are_used_and_not_passed_whatever_the_machine(step_s, validation_s):
    seconds, validated = simulate(
        Budget(5, started=0), step_s=step_s, validation_s=validation_s, reading_s=20
    )
    assert 275 < seconds <= 300
    assert 2 <= len(validated) <= 10


def test_a_resumed_training_takes_the_rest_of_its_minutes():
    seconds, _ = simulate(Budget(10, started=0), step_s=0.1, validation_s=1, done=0.75)
    assert 140 < seconds <= 150


def test_a_budget_spent_on_reading_still_takes_one_step():
    assert simulate(Budget(0.1, started=0), step_s=1, validation_s=1, reading_s=60)[1] == [1]


@pytest.mark.parametrize("step_s", [0.001, 5])
def test_steps_do_not_depend_on_the_clock(step_s):
    assert simulate(Budget(steps=250), step_s=step_s, validation_s=3)[1] == [100, 200, 250]
