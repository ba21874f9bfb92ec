"""The success detector, and the automatic attribution of failures.

Nothing here imports torch until a network is run, and attribution never does.
"""
