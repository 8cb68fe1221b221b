"""Team runs: several agents work on one goal, each step an ordinary run."""
