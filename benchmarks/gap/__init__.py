"""Whether `gap` ranks a planted cause first, and finds none between healthy halves."""
