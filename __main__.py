"""`python -m howdah`, for when the commands are not on the PATH."""

from howdah.cli.howdah import main

if __name__ == "__main__":
    main()
