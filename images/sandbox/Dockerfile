# The image on a base from a registry. `wt image build --base` gives the arguments and the labels.
ARG BASE
FROM ${BASE}
ARG PACKAGES
COPY finish.sh /finish.sh
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ${PACKAGES} \
    && sh /finish.sh \
    && rm /finish.sh
