"""Routes round obstacles, which object takes which place, and who goes first."""
