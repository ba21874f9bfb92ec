"""Joint checks: compiled, causal and of fixed memory. `detector.JointDetector` runs them all."""
