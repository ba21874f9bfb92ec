"""Files that ship with Steadyhand."""
