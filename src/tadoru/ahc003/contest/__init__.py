"""What the contest lays down: its rules and grid, its random cases, and how a solver is run."""
