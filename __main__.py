"""`python -m howdah`, for when the installed commands are not on the PATH."""

from howdah.cli.howdah import main

main()
