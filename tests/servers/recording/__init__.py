"""The parts of recorder.py."""
