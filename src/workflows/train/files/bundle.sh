#!/bin/sh
# Copies muster with its libraries and their loader, so that it runs in any training image.
# The layout is that of the bundles of `muster cluster`. Usage: bundle.sh MUSTER FOLDER
set -eu
muster=$(readlink -f "$(command -v "$1")")
into=$2/program
mkdir -p "$into"
if [ -e "${muster%/*}/program/loader" ]; then
  cp -Rf "$muster" "${muster%/*}/program" "$2/"
  exit
fi
cp -f "$muster" "$into/muster"
probe=${muster%/*}/muster-probe
[ ! -e "$probe-$(uname -m)" ] || probe=$probe-$(uname -m)
cp -f "$probe" "$into/muster-probe"
py_spy=${muster%/*}/py-spy-$(uname -m)
[ ! -e "$py_spy" ] || cp -f "$py_spy" "$into/"

# muster loads libcurl only to fetch data.
curl=$(PATH=$PATH:/sbin ldconfig -p 2>/dev/null | awk '$1 == "libcurl.so.4" { print $NF; exit }')
parquet=${muster%/*}/muster-parquet.so
[ ! -e "$parquet" ] || cp -f "$parquet" "$into/"
libraries() {
  ldd "$muster"
  [ ! -e "$parquet" ] || ldd "$parquet"
  [ -z "$curl" ] || { ldd "$curl" && echo "$curl"; }
}
for library in $(libraries | grep -o '/[^ ]*' | sort -u); do
  case ${library##*/} in
    ld-*) cp -fL "$library" "$into/loader" ;;
    *) cp -fL "$library" "$into/" ;;
  esac
done

cat >"$2/muster" <<'END'
#!/bin/sh
program=$(dirname "$0")/program
exec "$program/loader" --library-path "$program" "$program/muster" "$@"
END
chmod +x "$2/muster"
