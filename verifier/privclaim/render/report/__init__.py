"""The report: one outline of blocks, which the HTML and the Markdown templates both lay out."""
