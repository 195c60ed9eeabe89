"""Linked rigs: `wire` carries what they tell each other, and `pact` keeps their trials in step."""
