# Run `npm run build` first: it bundles the operator and its dependencies into image/, in under 5 MB.
FROM node:24-slim
WORKDIR /app
COPY image/ ./
USER 65532:65532
# A small young generation saves about 20 MiB: most of what an operator allocates is either brief or cached for good.
ENTRYPOINT ["node", "--max-semi-space-size=2", "main.mjs"]
