"""The success detector and failure attribution, on simulated rollouts with true outcomes."""
