"""The period, and what the hardware's wrapping tick count does to it."""

from coldcard_model import TICK_WRAP_SECONDS, Budgets
from tests.coldcard_model.policies import MK4, load

RULES = ({"per_period": 100}, {}, {"per_period": 50}, {"per_period": 0})


def budgets(firmware=MK4):
    return Budgets(load(*RULES, period=2, firmware=firmware))


def test_one_period_opens_with_the_first_spend_and_serves_every_rule():
    each = budgets()
    assert each.roll(5) == 0
    each.spend(0, 10, 10.9)
    each.spend(0, 5, 20)
    each.spend(2, 7, 100)
    assert (each.roll(129.9), each.spent) == (1, [15, 0, 7, 0])
    assert (each.seconds_left(131), each.spent) == (0, [15, 0, 7, 0])
    assert (each.roll(130), each.spent) == (0, [0, 0, 0, 0])
    each.spend(2, 1, 500)
    assert each.roll(500) == 120


def test_a_rule_without_a_budget_opens_no_period_and_a_spend_of_nothing_does():
    each = budgets()
    each.spend(1, 10, 0)
    assert (each.roll(0), each.spent) == (0, [0, 0, 0, 0])
    each.spend(3, 0, 0)
    assert each.roll(0) == 120


def test_exhausting():
    each = budgets()
    each.exhaust(7)
    assert (each.roll(7), each.spent) == (120, [100, 0, 50, 0])
    nothing_to_use_up = Budgets(load({"per_period": 0}, period=2))
    nothing_to_use_up.exhaust(7)
    assert nothing_to_use_up.roll(7) == 0


def test_on_hardware_a_period_that_is_open_at_the_wrap_never_ends():
    simulator, hardware = budgets(), budgets(MK4.on_hardware())
    for each in simulator, hardware:
        each.spend(0, 10, TICK_WRAP_SECONDS - 60)
        assert each.roll(TICK_WRAP_SECONDS - 30) == 90
    assert simulator.roll(TICK_WRAP_SECONDS + 60) == 0
    assert hardware.roll(TICK_WRAP_SECONDS + 60.5) == int(TICK_WRAP_SECONDS)
    assert hardware.roll(2 * TICK_WRAP_SECONDS - 0.1) == 60
    assert hardware.roll(2 * TICK_WRAP_SECONDS + 100) > 120
    assert hardware.spent[0] == 10


def test_on_hardware_a_period_that_opens_after_the_wrap_ends():
    hardware = budgets(MK4.on_hardware())
    hardware.spend(0, 10, TICK_WRAP_SECONDS + 10.5)
    assert hardware.roll(TICK_WRAP_SECONDS + 129.5) == 1
    assert hardware.roll(TICK_WRAP_SECONDS + 130.5) == 0


def test_on_hardware_a_period_that_is_over_before_the_wrap_ends_though_nobody_asks():
    for opened, stuck in ((10, False), (1_073_621.5, False), (1_073_622, True)):
        hardware = budgets(MK4.on_hardware())
        hardware.spend(0, 10, opened)
        assert bool(hardware.roll(TICK_WRAP_SECONDS + 5)) == stuck
        assert hardware.spent[0] == 10 * stuck


def test_a_period_that_ends_just_before_the_wrap_is_over_when_first_read_at_it():
    each = budgets(MK4.on_hardware())
    each.spend(0, 100, TICK_WRAP_SECONDS - 121)

    assert each.roll(TICK_WRAP_SECONDS + 0.5) == 0
    assert each.spent == [0, 0, 0, 0]
