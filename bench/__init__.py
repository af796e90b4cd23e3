"""Times every command beside the real host's load of the same input."""
