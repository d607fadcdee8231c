"""The benchmarks behind every published figure. Run `python -m benchmarks --help`."""
