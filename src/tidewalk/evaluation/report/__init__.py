"""The reports of evaluation, tuning and lift. Needs the ``report`` extra."""
