"""What the four frontends share: source nodes, translators and the driver."""
