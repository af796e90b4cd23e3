"""Drives the real DeepSeek Harness, for the interop test and the benchmark."""
