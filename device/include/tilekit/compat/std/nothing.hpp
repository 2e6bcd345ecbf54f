// Stands for headers whose words the platform or the language already has.
#pragma once
