# The supervisors' image. First run, in a checkout: npm pack --pack-destination examples/kubernetes
FROM node:24
WORKDIR /app
COPY moorline-*.tgz moorline.tgz
RUN npm install ./moorline.tgz @kubernetes/client-node@2 && npm cache clean --force
USER 1000
