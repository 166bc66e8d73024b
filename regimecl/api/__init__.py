"""The public calls whose results are saved with a report, which joins the workflows to `reporting`."""
