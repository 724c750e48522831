// This file lets the package declare assembly functions on architectures that
// have none of them. Nothing calls them there: see onAMD64 and onARM64.
