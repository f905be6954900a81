"""Being a package ends the server and the browser once these tests are over."""
