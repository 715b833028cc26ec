"""The change-point model: unknowns lie along lines, each with one level or two.

Throughout this package a vector over the unknowns is held as *running sums*, which restart at
each line: entry e is the sum from the start of e's line up to and including e. The sum over any
stretch of a line is then one subtraction.
"""
