"""Evaluation: plans, statistics, rollouts and reports."""
