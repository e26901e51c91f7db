<?php
// Managed by Salt's php formula. Drops from the cache the scripts of a site's versions that do not serve.

$status = function_exists('opcache_get_status') ? opcache_get_status() : false;
foreach (array_keys($status['scripts'] ?? []) as $script) {
    if (strpos($script, $_SERVER['ALL_VERSIONS']) === 0 && strpos($script, $_SERVER['SERVING_VERSION']) !== 0) {
        opcache_invalidate($script, true);
    }
}
