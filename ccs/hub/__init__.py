"""The one module that other releases' launchers import by this name. The hub itself is `supervise.hub`."""
