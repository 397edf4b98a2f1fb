# From the repository's root: docker build -f deploy/files/Dockerfile -t howdah .
FROM python:3.15-slim

RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt /source

# Root, so that a NodeManager can give each user's containers an account of their own.
ENV HOWDAH_HOME=/etc/howdah
ENTRYPOINT ["howdah"]
CMD ["--help"]
