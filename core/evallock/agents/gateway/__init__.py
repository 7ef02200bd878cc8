"""An agent's only network: a server that forwards one sample's requests to the locked model."""
