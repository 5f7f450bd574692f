"""Rows that are not patients: totals, subtotals, means, maxima and the like.

Labels are endless, so such a row is recognised by its numbers. For each statistic, the chance that
a patient would match it is multiplied over the numeric columns. The row is refused if that chance
is negligible, or if it is small and a label or an empty row agrees.
"""
