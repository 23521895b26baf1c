"""Runs the call again with part of an input changed, and follows where the change goes."""
