"""The console, WebHDFS and YARN's REST APIs: one daemon, and an ordinary client of the others."""
