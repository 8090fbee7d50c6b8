"""What the frontends share: source nodes, translators and the driver."""
