#!/bin/sh
# Serves @lab/agent, in two versions. Its `claude` prints a digest of the key that it was given.
set -eu
mkdir -p /srv/registry/@lab /srv/package
cd /srv
versions=
for version in 1.0.0 1.1.0; do
    about='"name": "@lab/agent", "version": "'$version'", "bin": {"claude": "claude"},
        "scripts": {"postinstall": "id -u > installed-by"}'
    echo "{$about}" > package/package.json
    cat > package/claude <<EOF
#!/bin/sh
echo "agent $version has \$(printf %s "\${ANTHROPIC_API_KEY-}" | sha256sum | cut -c1-16)"
EOF
    tar -czf "registry/$version.tgz" package
    versions="$versions${versions:+,} \"$version\": {$about, \"dist\": {
        \"tarball\": \"http://127.0.0.1:4873/$version.tgz\",
        \"shasum\": \"$(sha1sum < "registry/$version.tgz" | cut -c1-40)\"}}"
done
echo '{"name": "@lab/agent", "dist-tags": {"latest": "1.1.0"}, "versions": {'"$versions}}" > registry/@lab/agent
echo registry=http://127.0.0.1:4873/ > /etc/npmrc
systemd-run --unit=registry python3 -m http.server --bind 127.0.0.1 --directory /srv/registry 4873
