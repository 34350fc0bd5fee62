#!/usr/bin/env bash
# Makes a tarball and a Debian package for each architecture. `make dist` prepares what it needs.
# Usage: dist.sh BUILD_FOLDER [CMAKE_FLAG...]
set -euo pipefail
umask 022

build=$(realpath "$1")
shift
here=$(dirname "$0")
version=$("$build/bin/muster" --version | cut -d' ' -f2)

# carry FILE: copies into $stage the libraries that FILE needs, but for the C library's, with their licences.
carry() {
  local name found
  for name in $(readelf --dynamic "$1" | sed -n 's/.*Shared library: \[\(.*\)\]/\1/p'); do
    [[ ! $name =~ ^(ld-|lib(c|m|dl|rt|pthread)\.so) && ! -e $stage/lib/muster/lib/$name ]] || continue
    found=$libraries/lib/$name
    [[ -e $found ]] || found=$debian_libraries/$name
    install -D --mode=644 "$found" "$stage/lib/muster/lib/$name"
    carry "$found"
  done
}

add_licences() {
  local into=$stage/share/muster/licences record folder
  install -D --mode=644 "$build/tools/py-spy/LICENSE" "$into/py-spy"
  for record in "$libraries"/conda-meta/{libevent,libgcc,libstdcxx,libzlib,yaml-cpp,zstd}-[0-9]*.json; do
    folder=$(/usr/bin/python3 -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"])' <"$record")
    folder=$(find "$folder"/{info,share}/licenses -maxdepth 0 2>/dev/null | head -n 1) || true
    cp --recursive "${folder:?no licence was found for $record}" "$into/$(basename "$record" .json)"
  done
  for folder in "$libraries"/usr/share/doc/*-dev /usr/share/doc/{libfmt,nlohmann-json3}-dev; do
    cp --dereference "$folder/copyright" "$into/$(basename "$folder" -dev)"
  done
}

make_package() {
  local root=$build/cross-$architecture/package debian=amd64
  [[ $architecture == x86_64 ]] || debian=arm64
  rm -rf "$root"
  mkdir -p "$root/DEBIAN"
  cp --archive "$stage" "$root/usr"
  gzip -9n "$root/usr/share/man/man1/muster.1"
  mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
  install -D --mode=644 "$here/../LICENSE" "$root/usr/share/doc/muster/copyright"
  sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$debian/" -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/" \
    "$here/../deploy/debian/control" >"$root/DEBIAN/control"
  dpkg-deb --root-owner-group -Zxz -z2 --build "$root" "$build/dist"
}

stage_of() { echo "$build/cross-$1/stage/muster-$version"; }

for architecture in x86_64 aarch64; do
  if [[ ! -e $build/tools/libraries-$architecture/installed ]]; then
    echo "The compilers and libraries for $architecture come from conda-forge: install micromamba." >&2
    exit 1
  fi
  "$here/cross_build.sh" "$build" $architecture -DMUSTER_PROBE_ONLY=OFF -DMUSTER_NATIVE="$build/bin/muster" \
    -DMUSTER_LIBRARIES="$build/tools/libraries-$architecture" -DMUSTER_ARROW="$build/tools/arrow-$architecture" "$@"
  rm -rf "$build/cross-$architecture/stage"
  cmake --install "$build/cross-$architecture" --prefix "$(stage_of $architecture)" --strip >/dev/null
done

rm -rf "$build/dist"
mkdir "$build/dist"
for architecture in x86_64 aarch64; do
  stage=$(stage_of $architecture)
  libraries=$build/tools/libraries-$architecture
  debian_libraries=$libraries/usr/lib/$architecture-linux-gnu
  for other in x86_64 aarch64; do install "$(stage_of $other)/lib/muster/muster-probe" "$stage/lib/muster/muster-probe-$other"; done
  install "$build"/tools/py-spy/py-spy-{x86_64,aarch64} "$stage/lib/muster"
  ln --symbolic --force "muster-probe-$architecture" "$stage/lib/muster/muster-probe"
  carry "$stage/lib/muster/muster"
  carry "$stage/lib/muster/muster-parquet.so"
  "$build/tools/cross-$architecture/bin/$architecture-conda-linux-gnu-strip" "$stage"/lib/muster/lib/lib{stdc++,gcc_s}.so*
  add_licences
  tar --create --gzip --owner=0 --group=0 --sort=name --file="$build/dist/muster-$version-$architecture.tar.gz" \
    --directory="${stage%/*}" "${stage##*/}"
  make_package
done
(cd "$build/dist" && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .)
