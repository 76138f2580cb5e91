"""Put a lift estimate in plain words."""

from math import ceil

from tidewalk.effects.estimate import Estimate
from tidewalk.effects.wording import amount, percent, span, true_lift
from tidewalk.errors import counted
from tidewalk.evaluation.lift.planning import Plan

_WORTH_KNOWING = 0.05  # the lift to plan for, where the measured one is smaller
_SEASON = 26  # weeks


def finding(one: Estimate, subject: str, is_adjusted: bool) -> str:
    """Say whether the lists had a clear effect on ``subject``, and how large."""
    means = f"{amount(one.treated)} with lists, against {amount(one.control)} without"
    means += " (adjusted for their pasts)" * is_adjusted
    if one.lift is None:
        if one.is_clear:
            way = "raised" if one.treated > one.control else "lowered"
            return f"The lists {way} {subject}: {means}. No percentage fits a control figure near or below 0."
        return f"No clear effect on {subject}: {means}, which chance alone could explain."
    likely = true_lift(one.low, one.high)
    if one.is_clear:
        way = "raised" if one.lift > 0 else "lowered"
        return f"The lists {way} {subject} by about {percent(abs(one.lift))}. {likely}"
    # An unclear estimate can rest on a few large orders, so only its interval is worth saying.
    return f"No clear effect on {subject}: the gap between the groups could be chance. {likely}"


def reading(one: Estimate, main: Estimate) -> tuple[str, bool]:
    """Say what a measure shows, and whether to stress it. Only the ``main`` one gives the verdict."""
    is_higher = one.treated > one.control
    way = "higher" if is_higher else "lower"
    if not one.is_clear:
        return "The difference could be chance.", one is main
    if main.is_clear and is_higher == (main.treated > main.control):
        return f"Clearly {way} with lists.", True
    return (
        f"This looks {way} with lists, but it does not decide the verdict: one of several measures "
        "can stand out by chance, or move while the total does not.",
        False,
    )


def outlook(one: Estimate, plan: Plan | None) -> str:
    """Say what the test could have detected, and what it would take to settle an unclear result."""
    if plan is None:
        if not one.visible_difference:
            return "This test has too little in it to see a lift of any size: it needs more users or more weeks."
        return (
            f"The smallest difference that this test could reliably have seen is {amount(one.visible_difference, 2)}. "
            "Groups four times as large would halve that."
        )
    seen = f"The smallest lift that this test could reliably have seen is {percent(plan.visible)}."
    if one.is_clear:
        return (
            f"{seen} It needs no larger control group or more weeks to show that the lists matter."
        )
    wanted = min(max(abs(one.lift or 0), _WORTH_KNOWING), plan.visible / 1.5)
    wanted = round(wanted, 2) if wanted >= _WORTH_KNOWING else wanted
    return (
        f"{seen} To settle a lift of {percent(wanted)} would take {_what_it_takes(plan, wanted)}."
    )


def figures(one: Estimate) -> str:
    """One line with both means, the lift, its interval and the p-value."""
    change = (
        ""
        if one.lift is None
        else f", {percent(one.lift, signed=True)} ({span(one.low, one.high)})"
    )
    return f"{amount(one.treated)} against {amount(one.control)}{change}, p = {one.p_value:.3f}"


def _what_it_takes(plan: Plan, lift: float) -> str:
    control, weeks = plan.control_for(lift), plan.weeks_for(lift, plan.control / plan.users)
    if control <= plan.users / 2:
        size = f"a control group of {control:,} (`holdout='{ceil(100 * control / plan.users)}%'`)"
    else:
        size = f"a control group of {control:,} and as many with lists, where there are {plan.users:,} users in all"
    if weeks:
        return f"{size}; or about {counted(weeks, 'week')} in all with these groups"
    if weeks := plan.weeks_for(lift, 0.5):
        return f"{size}; or about {counted(weeks, 'week')} with half of the users held out"
    longer = max(_SEASON, 2 * ceil(plan.weeks))
    return (
        f"{size}. More weeks would not do it: {longer} weeks with half of the users held out "
        f"would show {percent(plan.visible_with(0.5, longer))}"
    )
