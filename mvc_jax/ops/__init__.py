"""Array maths, free of any method."""
