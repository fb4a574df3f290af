#!/bin/sh
# Makes the proxy's key and certificate: certify.sh DIRECTORY ADDRESS
set -eu
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=front \
    -addext "subjectAltName=IP:$2" -addext keyUsage=critical,digitalSignature,keyCertSign \
    -keyout "$1/front.key" -out "$1/front.pem"
