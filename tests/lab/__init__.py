"""Real servers, hosts and clients for the tests and the benchmarks."""
