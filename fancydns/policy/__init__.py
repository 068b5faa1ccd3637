"""Objects compiled to one immutable Policy, which decides who answers a question."""
