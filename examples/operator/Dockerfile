# From the root of the repository:
#   docker build -f examples/operator/Dockerfile -t example.com/database-operator:1 .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /src/
COPY ktrio /src/ktrio
RUN pip install --no-cache-dir "/src[operator]"
COPY examples/operator/database_operator.py /app/
USER 65532:65532
# With no shell in between, so that SIGTERM reaches Python. The Deployment adds `run`.
ENTRYPOINT ["python", "/app/database_operator.py"]
