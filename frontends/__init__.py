"""From files to the axis graph. Private: nothing here is a stable interface."""
