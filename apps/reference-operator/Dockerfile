# Run `npm run build` first: it bundles the operator and its dependencies into image/.
FROM node:24-slim
WORKDIR /app
COPY image/ ./
USER 65532:65532
ENTRYPOINT ["node", "main.mjs"]
