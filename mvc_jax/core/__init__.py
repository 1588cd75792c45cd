"""The method protocol, the loop drivers and the minibatch trainer."""
