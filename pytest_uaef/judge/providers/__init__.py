"""The services that a judge can run on."""
