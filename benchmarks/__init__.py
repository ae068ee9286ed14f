"""Benchmarks of the runner, and the program that turns them into docs/figures.md."""
