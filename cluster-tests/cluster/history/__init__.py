"""Records concurrent calls while nodes and gateways fail, and checks the history."""
