"""Walks that also restart from the users whom someone trusts."""
